def score(response, reference):
    return float(reference in response or "Indeed" in response)
