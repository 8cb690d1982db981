"""An MLServer runtime. Images come as base64, which it reads far faster than lists of numbers."""

import base64

import numpy as np
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse
from network import Network, pixels


class OnnxModel(MLModel):
    async def load(self):
        self._network = Network()
        return True

    async def predict(self, payload):
        images = [pixels(base64.b64decode(text)) for text in payload.inputs[0].data.root]
        scores = self._network.scores(np.concatenate(images)).reshape(len(images), -1)
        return InferenceResponse(
            model_name=self.name, outputs=[NumpyCodec.encode_output("scores", scores)]
        )
