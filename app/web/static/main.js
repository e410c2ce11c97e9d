// The page at /.

import { openDesk, readPhoto, suitDeskTo } from "./desk.js";
import { byId } from "./dom.js";
import { evaluate, refuseSet } from "./evaluation.js";
import { receiveFiles } from "./intake.js";
import { readsDigits, watchModels } from "./models.js";

openDesk();
byId("test-set").addEventListener("click", () => evaluate());
receiveFiles({
  onImage: readPhoto,
  onSet: evaluate,
  onFolder: () => refuseSet("That is a folder. Make a zip of it, and drop the zip."),
});
watchModels((model) => {
  suitDeskTo(model);
  byId("test-set").hidden = !readsDigits(model);
});
