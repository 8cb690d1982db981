"""pytriton_server.py PORT INSTANCES QUEUE_DELAY_US NAME=FILE..."""

import sys

import numpy as np
from answering import answerer
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig


def instance(name, path):
    answer = answerer(name, path)

    @batch
    def infer(images):
        return {"scores": answer(images.ravel() if images.dtype == object else images)}

    return infer


def main(port, instances, delay, *models):
    config = TritonConfig(
        grpc_address="127.0.0.1",
        grpc_port=int(port),
        allow_http=False,
        allow_metrics=False,
        allow_sagemaker=False,
        allow_vertex_ai=False,
    )
    with Triton(config=config) as triton:
        for name, path in (model.split("=") for model in models):
            kind, shape = (object, (1,)) if name.startswith("files") else (np.uint8, (28, 28))
            triton.bind(
                name,
                [instance(name, path) for _ in range(int(instances))],
                inputs=[Tensor(name="images", dtype=kind, shape=shape)],
                outputs=[Tensor(name="scores", dtype=np.float32, shape=(-1,))],
                config=ModelConfig(
                    max_batch_size=1 if kind is object else 256, batcher=DynamicBatcher(int(delay))
                ),
            )
        triton.serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
