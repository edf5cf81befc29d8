model: complex
