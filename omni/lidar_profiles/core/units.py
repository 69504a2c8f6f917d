"""The units of length and time that users' files and options may name."""

METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "in": 0.0254, "ft": 0.3048}
NS_PER = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}
