"""The base classes that several learners share."""
