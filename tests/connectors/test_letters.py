import json
from base64 import b64decode

from hypothesis import given
from hypothesis import strategies as st

from graphtide.connectors import letters
from graphtide.connectors.letters import LetterFolder, encode_letters
from graphtide.connectors.storage import Folder
from graphtide.stream.batch import Reject


@given(st.binary() | st.text().map(str.encode), st.sampled_from([1, 1, 1, 40_000]), st.booleans())
def test_a_letter_gives_back_the_bytes_and_fits_a_message(piece, times, for_topic):
    record = piece * times
    reject = Reject("edges/0@7", "syntax", "why", record.decode(errors="surrogateescape"))
    encoded = list(encode_letters([reject], for_topic=for_topic))
    assert all(len(each) <= letters.MESSAGE_BYTES for each in encoded) if for_topic else len(encoded) == 1
    parts = [b64decode(each.get("record_base64", "")) or each["record"].encode() for each in map(json.loads, encoded)]
    assert b"".join(parts) == record


def kept(path):
    return b"".join(file.read_bytes() for file in sorted(path.iterdir()))


def test_letters_after_the_checkpoint_are_taken_back(tmp_path, monkeypatch):
    monkeypatch.setattr(letters, "FILE_BYTES", 4)
    folder, finals = LetterFolder(Folder(str(tmp_path)), None), []
    for sequence, line in enumerate([b"a\n", b"b\n", b"c\n"]):
        folder.write(line)
        finals.append(folder.sync(sequence))
    successor = LetterFolder(Folder(str(tmp_path)), finals[0])
    successor.write(b"B\n")
    successor.sync(1)
    assert kept(tmp_path) == b"a\nB\n"


def test_the_oldest_letters_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(letters, "FILE_BYTES", 2)
    monkeypatch.setattr(letters, "KEPT_BYTES", 6)
    folder, discarded = LetterFolder(Folder(str(tmp_path)), None), 0
    for sequence in range(5):
        folder.write(b"%d\n" % sequence)
        folder.sync(sequence)
        discarded += folder.prune()
    assert (kept(tmp_path), discarded) == (b"2\n3\n4\n", 4)
