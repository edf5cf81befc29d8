# With EXTRA=cuda12, CuPy and the CUDA libraries come from pip, and the driver from the host.
FROM python:3.11-slim-bookworm

# For the legend of a layout's picture.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-dejavu-core fonts-droid-fallback \
    && rm -r /var/lib/apt/lists/*

ARG EXTRA=""
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRA:+[$EXTRA]}"

# New volumes take their owner from these folders.
RUN useradd --uid 10001 --create-home graphkiln \
    && install -d -o graphkiln /var/lib/graphkiln /var/cache/graphkiln /secrets/database /secrets/key

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    CUPY_CACHE_DIR=/var/cache/graphkiln/cupy \
    NUMBA_CACHE_DIR=/var/cache/graphkiln/numba \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/graphkiln
CMD ["graphkiln", "--help"]
