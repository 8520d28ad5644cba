"""The driver that runs a system: frontend, fitting, enrolment, scores and normalizers."""
