"""The analytic learner: fixed nonlinear features, and a last layer that is solved from sums."""
