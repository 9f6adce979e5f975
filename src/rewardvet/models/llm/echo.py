class ServedLikelihood:
    pass
