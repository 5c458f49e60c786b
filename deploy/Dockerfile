# From the repository's root: docker build -f deploy/Dockerfile -t station-gateway .
FROM python:3.11-slim AS wheels
COPY pyproject.toml constraints.txt README.md /source/
COPY gateway /source/gateway
COPY confirmers /source/confirmers
COPY policies /source/policies
RUN pip wheel --constraint /source/constraints.txt --wheel-dir /wheels "/source[postgres,onvif,compression]"

FROM python:3.11-slim
RUN --mount=from=wheels,source=/wheels,target=/wheels \
    pip install --no-cache-dir --no-index --find-links /wheels "station-gateway[postgres,onvif,compression]" \
    && useradd --uid 10001 station-gateway \
    && install -d -o station-gateway -m 700 /var/lib/station-gateway
USER 10001
VOLUME /var/lib/station-gateway
WORKDIR /var/lib/station-gateway
ENV HOME=/var/lib/station-gateway STATION_GATEWAY_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["station-gateway"]
CMD ["serve", "--config", "/etc/station-gateway/gateway.toml"]
