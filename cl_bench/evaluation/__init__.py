"""The exam and its marking, outside the learner."""
