"""Running a method: the one worker loop, and the modes that place and connect its workers."""
