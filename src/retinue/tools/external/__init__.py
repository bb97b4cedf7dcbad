"""The calls that other agent programs make with their own tools, in the policy's terms."""
