# The image that `make image` builds, for those who have a container engine.
ARG BASE=docker.io/library/debian:12-slim

FROM $BASE AS build
RUN apt-get -q update && apt-get -qy --no-install-recommends install make
COPY . /source
RUN make -C /source dist-native && mkdir /opt/cordon && \
    tar -xzf /source/build/dist/cordon-*.tar.gz -C /opt/cordon --strip-components=1

FROM $BASE
COPY --from=build /opt/cordon /opt/cordon
RUN sh /opt/cordon/share/doc/cordon/packaging/container/setup.sh
USER 10001:10001
ENV HOME=/var/lib/cordon CORDON_STATE=/var/lib/cordon/state
WORKDIR /work
EXPOSE 7420
ENTRYPOINT ["cordon"]
CMD ["serve", "--listen", "0.0.0.0:7420"]
