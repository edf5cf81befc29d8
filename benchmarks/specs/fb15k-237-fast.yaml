model: complex
preset: fast
