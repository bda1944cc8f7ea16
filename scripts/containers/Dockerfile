# `make docker` builds the CPU image. `make docker EXTRAS=gpu` adds the CUDA libraries; the host supplies the driver.
FROM python:3.11-slim

ARG EXTRAS=
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src${EXTRAS:+[$EXTRAS]}"
RUN useradd --create-home --uid 1000 trainer

USER 1000
WORKDIR /home/trainer
ENTRYPOINT ["trainer"]
