"""The exam and its metrics, outside the learner."""
