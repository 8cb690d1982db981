from limner.server.protocols.open_inference.messages import message_class


def infer_request(images, model="fashion", outputs=None):
    """`outputs` maps each name to its `classification` count, or to 0."""
    return message_class("ModelInferRequest")(
        model_name=model,
        inputs=[{"name": "images", "datatype": "UINT8", "shape": images.shape}],
        outputs=[
            {
                "name": name,
                "parameters": {"classification": {"int64_param": count}} if count else {},
            }
            for name, count in (outputs or {}).items()
        ],
        raw_input_contents=[images.tobytes()],
    )
