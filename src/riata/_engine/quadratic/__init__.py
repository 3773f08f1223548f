"""The working set, and the quadratic model on it that the methods see."""
