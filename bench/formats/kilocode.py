from bench.formats import roocode


def write(home, sessions):
    roocode.write(home, sessions, "kilocode.kilo-code")
