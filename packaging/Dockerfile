# From the repository's root: docker build -f packaging/Dockerfile -t malkin .
FROM golang:1.27 AS build
WORKDIR /src
COPY . .
RUN make build

FROM debian:stable-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/malkin /usr/bin/malkin
RUN useradd --system --create-home --home-dir /data malkin
USER malkin
VOLUME /data
EXPOSE 8750
ENTRYPOINT ["malkin"]
CMD ["serve", "--data", "/data", "--listen", ":8750"]
