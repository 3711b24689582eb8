import threading

from core import turns


def test_a_thread_that_keeps_its_turn_only_delays_the_next():
    def next_in_line():
        with turns.turn():
            ran.set()

    ran = threading.Event()
    with turns.turn():
        threading.Thread(target=next_in_line).start()
        assert ran.wait(60)


def test_others_run_only_while_a_thread_is_aside(monkeypatch):
    def other():
        with turns.turn():
            order.append("other")

    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 60)
    order, thread = [], threading.Thread(target=other)
    with turns.turn():
        thread.start()
        thread.join(0.05)
        order.append("before")
        with turns.aside():
            thread.join()
        order.append("after")
    assert order == ["before", "other", "after"]


def test_a_thread_without_a_turn_waits_for_nobody(monkeypatch):
    def worker():
        with turns.aside():
            pass

    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 600)
    with turns.turn():
        (thread := threading.Thread(target=worker)).start()
        thread.join(60)
        assert not thread.is_alive()
