"""An MLServer runtime that calls onnxruntime."""

from answering import answerer
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class OnnxModel(MLModel):
    async def load(self):
        self._answer = answerer(self.name, self.settings.parameters.uri)
        return True

    async def predict(self, payload):
        (tensor,) = payload.inputs
        batch = list(tensor.data) if tensor.datatype == "BYTES" else NumpyCodec.decode_input(tensor)
        return InferenceResponse(
            model_name=self.name, outputs=[NumpyCodec.encode_output("scores", self._answer(batch))]
        )
