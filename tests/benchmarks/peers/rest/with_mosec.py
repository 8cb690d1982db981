"""with_mosec.py WORKERS BATCH, with mosec's own flags after them"""

import sys

import mosec
from network import Network, pixels


class Worker(mosec.Worker):
    def __init__(self):
        super().__init__()
        self._network = Network()

    def deserialize(self, data):
        return pixels(bytes(data))

    def forward(self, images):
        is_batched = self.max_batch_size > 1
        return (self._network.scores_of_each if is_batched else self._network.scores)(images)

    def serialize(self, scores):
        return scores.tobytes()


if __name__ == "__main__":
    workers, batch = map(int, sys.argv[1:3])
    server = mosec.Server()
    server.append_worker(Worker, num=workers, max_batch_size=batch, max_wait_time=1)
    server.run()
