import spkframe
from library_support import voice, write
from spkframe.recipe import load_recipe


def test_campplus_runs_on_a_voxceleb_list_with_no_background(networks, tmp_path):
    names = [f"id{speaker}/v{take}/1.wav" for speaker in (0, 1) for take in (0, 1)]
    for index, name in enumerate(names):
        write(tmp_path / "wav" / name, voice(index // 2, 5 * (index % 2), 2))
    pairs = [(1, 0, 1), (1, 2, 3), (0, 0, 3), (0, 2, 1)]
    (tmp_path / "veri_test.txt").write_text(
        "".join(f"{same} {names[a]} {names[b]}\n" for same, a, b in pairs)
    )
    out = tmp_path / "run"
    spkframe.run_recipe(
        "pretrained", tmp_path / "veri_test.txt", only=["campplus"], out=out, jobs=1
    )
    scores = {True: [], False: []}
    for line in (out / "scores/default/campplus.txt").read_text().splitlines():
        model, test, score = line.split()[:3]
        scores[model[:3] == test[:3]].append(float(score))
    assert len(scores[True]) == len(scores[False]) == 2
    assert min(scores[True]) > max(scores[False])


def test_every_system_normalises_its_scores_at_most_once(networks):
    for name in ("pretrained", "pretrained_selection"):
        for entry in load_recipe(name).conditions[0].entries:
            system = entry.system
            for part in getattr(system, "parts", ()):
                assert not (part.normalizers and system.normalizers), entry.name
