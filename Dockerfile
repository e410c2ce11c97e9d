# Any base with Python 3.10 or newer, its venv module, and useradd.
ARG BASE_IMAGE=docker.io/library/python:3.12-slim

FROM ${BASE_IMAGE} AS build
COPY . /source
RUN python3 -m venv /opt/digits \
    && /opt/digits/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && /opt/digits/bin/pip uninstall --yes pip setuptools

FROM ${BASE_IMAGE}
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp digits \
    && install --directory --owner digits --group digits /model_store /cache
COPY --from=build /opt/digits /opt/digits
ENV PATH=/opt/digits/bin:$PATH \
    DIGITS_HOST=0.0.0.0 \
    DIGITS_STORE=/model_store \
    DIGITS_CACHE=/cache
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000
COPY deploy/healthcheck.py /opt/digits/
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-I", "-S", "/opt/digits/healthcheck.py"]
ENTRYPOINT ["digits"]
CMD ["serve"]
