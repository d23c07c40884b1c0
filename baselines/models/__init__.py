"""The networks of the baselines that have their own. These modules import torch, so a method loads one when built."""
