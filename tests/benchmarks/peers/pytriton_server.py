"""pytriton_server.py PORT INSTANCES QUEUE_DELAY_US NAME=FILE..."""

import sys

import numpy as np
import onnxruntime
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig


def instance(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    @batch
    def infer(images):
        return {"scores": session.run(["scores"], {"images": images})[0]}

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
            triton.bind(
                name,
                [instance(path) for _ in range(int(instances))],
                inputs=[Tensor(name="images", dtype=np.uint8, shape=(28, 28))],
                outputs=[Tensor(name="scores", dtype=np.float32, shape=(10,))],
                config=ModelConfig(max_batch_size=256, batcher=DynamicBatcher(int(delay))),
            )
        triton.serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
