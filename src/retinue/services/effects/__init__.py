"""The gate that every effect goes through: policy, approval, intent, act, result."""
