# Any Debian-like image with python3 (3.11 or later) and its venv module.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0
ENV PATH=/opt/uv/bin:$PATH VIRTUAL_ENV=/opt/handsell UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /source

# As constraints, the pins leave out the development tools.
COPY pyproject.toml requirements.txt ./
RUN python3 -m venv --without-pip /opt/handsell \
    && uv pip install --requirements pyproject.toml --all-extras --constraints requirements.txt

COPY README.md LICENSE ./
COPY app app
RUN uv pip install --no-deps . \
    && find requirements.txt app -type f | sort | xargs cat | sha256sum > /opt/handsell/build-id

# Starting the demo proves that the image works, and compiles the kernels.
COPY scripts/container-entry /usr/local/bin/handsell
RUN mkdir /trial && touch /trial/output || exit 1; \
    HANDSELL_HOME=/trial handsell demo --port 0 >> /trial/output & \
    until grep -q "API key" /trial/output; do kill -0 $! || exit 1; sleep 1; done; \
    kill $! && wait $! && mv /trial/.kernel_cache /opt/handsell/kernels \
    && chmod -R a+rX /opt/handsell/kernels


FROM ${BASE_IMAGE}
RUN groupadd --gid 10001 handsell \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /srv/handsell handsell \
    && install -d -o handsell -g handsell /srv/handsell
COPY --from=build /opt/handsell /opt/handsell
COPY --from=build /usr/local/bin/handsell /usr/local/bin/handsell

ENV HANDSELL_HOME=/srv/handsell HANDSELL_HOST=0.0.0.0 HANDSELL_PORT=8000 PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /srv/handsell
VOLUME /srv/handsell
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD python3 -c "import http.client; \
c = http.client.HTTPConnection('127.0.0.1', $HANDSELL_PORT); c.request('GET', '/health/ready'); \
raise SystemExit(c.getresponse().status != 200)"
ENTRYPOINT ["handsell"]
CMD ["serve"]
