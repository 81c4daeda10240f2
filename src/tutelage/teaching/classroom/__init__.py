"""Teaching several learners at once: `Classroom`, its results, and its form for each solver."""
