"""Operations that several tasks need."""
