# The release of Python that constraints.txt was resolved for.
FROM python:3.11-slim-bookworm AS base

FROM base AS build
# For dependencies that have no wheel for this processor.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
COPY . /src
RUN python -m venv --without-pip /opt/kubefold \
    && pip --python /opt/kubefold install --no-cache-dir --constraint /src/constraints.txt '/src[cel]'

FROM base
RUN useradd --uid 65532 --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin kubefold
# A new Docker volume takes its owner from the folder that it is mounted on.
RUN install --directory --owner 65532 --mode 700 /var/lib/kubefold
COPY --from=build /opt/kubefold /opt/kubefold
ENV PATH=/opt/kubefold/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532
EXPOSE 6066
ENTRYPOINT ["kubefold"]
CMD ["--help"]
