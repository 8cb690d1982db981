"""The one request path: admit, frame, batch, run. It knows no transport and no protocol."""
