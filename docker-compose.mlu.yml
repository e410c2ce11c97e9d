# The server on the first MLU, unprivileged. See docs/mlu-cloud.md.
# docker compose -f docker-compose.yml -f docker-compose.mlu.yml up --build --detach
services:
  server:
    image: digit-server-mlu
    build:
      context: .
      dockerfile: Dockerfile.mlu
      args:
        BASE_IMAGE: ${MLU_BASE_IMAGE:-mlu370_ubuntu22.04-for-student:v6.1}
        VENDOR_PYTHON: ${MLU_PYTHON:-/torch/venv3/pytorch/bin/python}
    environment:
      DIGITS_ENGINE: ${DIGITS_ENGINE:-mlu}  # or pycnnl
    # Drivers differ: match this list to what `ls /dev/cambr* /dev/cmsg* /dev/commu*` shows.
    devices:
      - /dev/cambricon_ctl
      - /dev/cambricon_dev${MLU_CARD:-0}
      - /dev/cambricon_ipcm${MLU_CARD:-0}
    group_add:
      - "${MLU_GROUP:-10001}"  # the nodes' group, where they are not open to every user
    volumes:
      - type: bind
        source: /usr/bin/cnmon
        target: /usr/bin/cnmon
        read_only: true
