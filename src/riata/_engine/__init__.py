"""The compiled solver. Other layers reach it through `entry` alone."""
