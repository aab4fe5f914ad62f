"""From a model to a plan: lowering, idioms, fusion, buffers."""
