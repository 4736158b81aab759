from bench.formats import write_json
from bench.formats.cline import STORAGE, write_task


def write(home, sessions, extension="rooveterinaryinc.roo-cline"):
    for session in sessions:
        folder = home / STORAGE / extension / "tasks" / session.id
        write_task(folder, session, is_cline=False)
        write_json(folder / "history_item.json", {"id": session.id, "workspace": session.directory})
