"""with_pytriton.py PORT GRPC_PORT INSTANCES QUEUE_DELAY_US"""

import sys

import numpy as np
from network import Network, pixels
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig


def instance(takes_files):
    network = Network()

    @batch
    def infer(images):
        if takes_files:
            images = np.concatenate([pixels(file) for file in images[:, 0]])
        return {"scores": network.scores(images)}

    return infer


def main(port, grpc_port, instances, delay):
    config = TritonConfig(
        http_address="127.0.0.1",
        http_port=port,
        grpc_address="127.0.0.1",
        grpc_port=grpc_port,
        allow_metrics=False,
        allow_sagemaker=False,
        allow_vertex_ai=False,
    )
    with Triton(config=config) as triton:
        for name, dtype, shape in [("pixels", np.uint8, (28, 28)), ("files", object, (1,))]:
            triton.bind(
                name,
                [instance(name == "files") for _ in range(instances)],
                inputs=[Tensor(name="images", dtype=dtype, shape=shape)],
                outputs=[Tensor(name="scores", dtype=np.float32, shape=(10,))],
                config=ModelConfig(max_batch_size=256, batcher=DynamicBatcher(delay)),
            )
        triton.serve()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
