"""What libraries and archives are made of: voiceprints, people, and the judging of a voice."""
