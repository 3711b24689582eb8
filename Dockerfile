FROM python:3.11-slim AS build
RUN python -m venv /opt/bitsift
WORKDIR /source
# The pinned packages first, so that a change to the code does not install them again.
COPY requirements.txt .
RUN /opt/bitsift/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/bitsift/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home bitsift \
    && install -d -o bitsift -g bitsift -m 700 /data
COPY --from=build /opt/bitsift /opt/bitsift
ENV PATH=/opt/bitsift/bin:$PATH BITSIFT_DATA=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["bitsift", "serve", "--host", "0.0.0.0"]
