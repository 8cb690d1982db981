"""The feature maps: a module each, which `table` lists."""
