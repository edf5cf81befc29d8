"""Acting on an attempt at an exact point, however quickly it runs."""

from worker.processes import AttemptProcess


def before_order(monkeypatch, hook):
    """Calls `hook(process, order)`. If that returns False, the process never gets its order."""
    send = AttemptProcess.send

    def intercept(process, type_, **fields):
        if type_ != "order" or hook(process, fields) is not False:
            send(process, type_, **fields)

    monkeypatch.setattr(AttemptProcess, "send", intercept)


def kill_at_checkpoint(monkeypatch, number):
    """Kills the first attempt that saves so many. What it has said since then is lost with it."""
    next_message, killed = AttemptProcess.next_message, []

    def intercept(process, timeout):
        while (message := next_message(process, timeout)) and process in killed:
            if message["type"] == "end" and message["how"] == "lost":
                return message
        if message and not killed and message.get("folder", "").endswith(f"-checkpoint-{number}"):
            killed.append(process)
            process.kill()
        return message

    monkeypatch.setattr(AttemptProcess, "next_message", intercept)


def pause_first_attempt(monkeypatch):
    """It saves a checkpoint at its first chance, and seems to run on until its worker stops."""
    send, next_message, ends = AttemptProcess.send, AttemptProcess.next_message, {}
    stopping = set()

    def intercept_request(process, type_, **fields):
        if type_ == "order" and "spec" in fields and not ends:
            ends[process] = []
            send(process, "suspend")
        elif type_ == "suspend" and process in ends:
            stopping.add(process)
        send(process, type_, **fields)

    def intercept_message(process, timeout):
        message = next_message(process, timeout)
        if process in ends and message and message["type"] == "end":
            ends[process].append(message)
            message = None
        return message or (ends[process].pop(0) if process in stopping and ends[process] else None)

    monkeypatch.setattr(AttemptProcess, "send", intercept_request)
    monkeypatch.setattr(AttemptProcess, "next_message", intercept_message)
