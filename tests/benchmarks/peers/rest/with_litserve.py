"""with_litserve.py PORT WORKERS BATCH FAST_QUEUE"""

import base64
import sys

import litserve
from network import Network, pixels


class Api(litserve.LitAPI):
    def setup(self, device):
        self._network = Network()

    def decode_request(self, request):
        return pixels(base64.b64decode(request["images"]))

    def batch(self, inputs):
        return inputs

    def predict(self, images):
        is_batched = self.max_batch_size > 1
        return (self._network.scores_of_each if is_batched else self._network.scores)(images)

    def encode_response(self, scores):
        return base64.b64encode(scores.tobytes()).decode()


if __name__ == "__main__":
    port, workers, batch, fast_queue = map(int, sys.argv[1:])
    api = Api(max_batch_size=batch, batch_timeout=0.001 * (batch > 1))
    server = litserve.LitServer(api, "cpu", workers_per_device=workers, fast_queue=bool(fast_queue))
    server.run("127.0.0.1", port, log_level="error", generate_client_file=False)
