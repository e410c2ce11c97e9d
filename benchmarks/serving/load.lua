-- Sends the cases of a file in rotation. Arguments: the file, the number of connections, and
-- optionally the kind of answer to check, "json" or "tensor". wrk does not say which connection an
-- answer came from, so checking needs a wrk of one connection.
local ffi = require("ffi")

local SETTLE_MS = 50

local requests, expected, current, unsettled = {}, {}, 0, 0
local readers = {}
checked, wrong = 0, 0 -- global, so that done() can fetch them from the thread

function readers.json(body)
  local digits, at = {}, 1
  while true do
    local _, last = body:find('"digit":', at, true)
    if not last then return digits end
    digits[#digits + 1], at = body:byte(last + 1), last
  end
end

-- The body ends with `count` rows of ten float32 probabilities.
function readers.tensor(body, count)
  if #body < 40 * count then return {} end
  local tail = body:sub(-40 * count)
  local values, digits = ffi.new("float[?]", 10 * count), {}
  ffi.copy(values, tail, #tail)
  for row = 0, count - 1 do
    local best = 0
    for digit = 1, 9 do
      if values[10 * row + digit] > values[10 * row + best] then best = digit end
    end
    digits[row + 1] = string.byte("0") + best
  end
  return digits
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for line in file:lines() do
    local size, digits = line:match("(%d+) (%d+)")
    table.insert(requests, wrk.format("POST", nil, nil, file:read(tonumber(size))))
    table.insert(expected, digits)
  end
  unsettled = tonumber(args[2])

  local read = readers[args[3]]
  response = read and function(status, _, body)
    if status ~= 200 then return end -- wrk counts these itself
    local want = expected[current]
    local got = read(body, #want)
    for i = 1, #want do
      if got[i] ~= want:byte(i) then wrong = wrong + 1 end
    end
    checked = checked + #want
  end
end

-- Every connection is accepted before the first request goes. A busy server accepts slowly, and in
-- a turn of seconds that one wait would be its p99.
function delay()
  unsettled = unsettled - 1
  return unsettled >= 0 and SETTLE_MS or 0
end

function request()
  current = current % #requests + 1
  return requests[current]
end

local only_thread

function setup(thread)
  only_thread = thread
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"rate": %f, "median_ms": %f, "p99_ms": %f, "answered": %d, "failed": %d, '
      .. '"checked": %d, "wrong": %d}',
    (summary.requests - errors.status) / (summary.duration / 1e6 - SETTLE_MS / 1e3),
    latency:percentile(50) / 1000,
    latency:percentile(99) / 1000,
    summary.requests - errors.status,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout,
    only_thread:get("checked"),
    only_thread:get("wrong")
  ))
end
