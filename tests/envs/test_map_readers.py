import gzip
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from rlsuite.agents.planning import value_iteration
from rlsuite.core.documents import parse_yaml
from rlsuite.core.errors import InputError
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.envs.gridworld.readers import load_layout
from rlsuite.scenarios import runs

CLEAN = [list("S.#"), list("H.G")]
MOVING_AI = "type octile\nheight 2\nwidth 3\nmap\n.GT\n@S.\n"


def read(tmp_path, content, name="map.txt", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return GridworldEnv(path, **options).world.layout


@pytest.mark.parametrize(
    "text",
    [
        "S.#\nH.G",
        "\ufeffS.#\r\nH.G\r\n",
        "S.#\rH.G\r",
        "My first map\n\nS.#\nH.G\n",
        "\n\nS.#  \n\nH.G\n\n \n",
        "s.#\nh.g\n",
        "  S . #\n  H . G\n",
        "S\t.\t#\nH\t.\tG\n",
        ";;\nS;.;#\n\nH;.;G\n;;\n",
        '"S",".","#"\n"H",".","G"\n',
        '"S.#",\n"H.G",\n',
        "S,,#\nH,,G\n",
        "S\t\t#\nH\t \tG\n",
        "S;.;#\nH;;G\n",
        "Office plan,,\nS,,#\nH,,G\n",
        "Author,Facilities\nRows,2\n,,,,\n,S,.,#,\n,H,.,G,\n,,,,\n",
        "S\t\t#\r\nH\t\tG\r\n".encode("utf-16"),
        "Salle d’été\nS.#\nH.G\n".encode("cp1252"),
    ],
)
def test_spellings_read_as_the_clean_map(tmp_path, text):
    assert read(tmp_path, text).cells.tolist() == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("S..\n\n.G\n", r"map.txt, line 3: this row has 2 cells, but the first row has 3"),
        ("S..\n.?G\n", r"line 2, column 2: unknown character '\?'"),
        ("...\n..G\n", "no start"),
        ("S..\n...\n", "no goal"),
        ("S#G\n.#.\n", r"goal at row 1, column 3 .* cannot be reached from the start at row 1"),
        ("SHG\n", "cannot be reached"),
        ("S# #G\n", "line 1: .* write . for floor"),
        ("S  \n   \n  G\n", "line 3: .* write . for floor"),
        ("S   G\n", "line 1: .* write . for floor"),
        ("S\n,,\n,,G\n", "line 2: this row has 3 cells, but the first row has 1"),
        ("My map,,\n,,\nS,,\n,,G\n", "line 2: the empty cells .* floor, or padding"),
        ("S,,\n,,G\n,,\n", "line 3: the empty cells .* floor, or padding"),
        ("S,.,#\n,,\n.,.,G\n", "line 2: this empty row may be floor, or a gap"),
        ("S\t.\n\t\n.\tG\n", "line 2: this empty row may be floor, or a gap"),
        ("S,,,\n,,G,\n", "the empty cells .* floor, or padding"),
        (".,X,Y,Z\nS,.,.,G\n", "line 1, column 2: unknown character 'X'"),
        ("XXX\nS.G\n", "line 1, column 1"),
        ("\n", "empty"),
        (MOVING_AI.replace("height 2", "height 3"), "height 3 .* has 2 rows"),
        (MOVING_AI.replace("width", "wide"), "lines 2 to 4"),
        (MOVING_AI, "no start.* start=X,Y"),
    ],
)
def test_bad_maps_name_the_place_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slipp: 0.1\nmap: S.G", "unknown key 'slipp'. Did you mean 'slip'"),
        ("legend: {X: {rewrd: 1}}\nmap: SXG", "legend.X: unknown key 'rewrd'. Did you mean"),
        ("legend: {X: {teleport: Y}}\nmap: SXG", "'Y' must be on the map once"),
        ("legend: {XY: {}}\nmap: S.G", "one character"),
        ("moves: 6\nmap: S.G", "moves: input should be 4 or 8"),
        ("slip: 0\nslip: 0.5\nmap: S.G", "line 2.*repeated"),
        ("map:\n- S.G\n- ###\n", r"write `map: \|`"),
        ("map:\n  S . .\n  . . G\n", "line 1: the bar is missing"),
        ("slip: 0\nmap: >\n  S . .\n  . . G\n", "line 2: the bar is missing"),
        ('map: "S . .\n  . . G"\n', "the bar is missing"),
        ("map:\n  S.G\n  #.#\nslip: 0\n", "the bar is missing"),
        ("map:\n  ###\n  S.G\n", "the bar is missing"),
        ("map:\n- S . # .\n- . G # .\n", "the bar is missing"),
        ("slip: 0.1", "map: field required"),
        ("map: !!python/object/apply:os.getcwd []", "line 1: not valid YAML"),
    ],
)
def test_bad_yaml_maps_name_the_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, "map.yaml")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("S,,\n,,\n,,G\n", ["S..", "...", "..G"]),
        (",,\nS,#,G\n", ["...", "S#G"]),
        (".,,,\nS,#,G,\n,,,.\n", ["....", "S#G.", "...."]),
        ("S,#,G\n,,\n#,#,#\n", ["S#G", "...", "###"]),
        ("S,.,\n,,\n,,G\n", ["S..", "...", "..G"]),
    ],
)
def test_a_spreadsheets_empty_cells_are_floor(tmp_path, text, rows):
    assert read(tmp_path, text, "map.csv").cells.tolist() == [*map(list, rows)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("diagonal_cost: 1.4", "`diagonal_cost` has no effect without `moves: 8`"),
        ("cut_corners: true", "`cut_corners` has no effect without `moves: 8`"),
        ("moves: 8\nstep_reward: 0\ndiagonal_cost: 2", "`diagonal_cost` .* `step_reward` of 0"),
        ("legend: {H: {kind: floor, wind_strength: 2}}", "'H': `wind_strength` .* without `wind`"),
        ("legend: {H: {wind: up}}", "'H': `wind` has no effect"),
        ("legend: {H: {kind: floor, jump: G, wind: up}}", "'H': `wind` has no effect"),
        ("legend: {'#': {reward: -1}}", "'#': `reward` .* `bump_reward`"),
    ],
)
def test_a_setting_without_effect_is_refused(tmp_path, settings, message):
    (file := tmp_path / "map.yaml").write_text(f"{settings}\nmap: ['S.#', 'H.G']")
    with pytest.raises(InputError, match=message):
        runs.train({"env": "rlsuite/Gridworld-v0", "env_kwargs": {"layout": file}, "algo": "sarsa"})


def test_defaults_and_settings_that_options_bring_into_effect_are_accepted(tmp_path):
    text = "cut_corners: false\nslip_to: any\nlegend: {G: {reward: 5}}\nmap: S.."
    layout = read(tmp_path, text, "map.yaml", slip=0.3, goal=(2, 0))
    assert (layout.rules.slip_to, layout.legend["G"].reward) == ("any", 5)


def test_a_stored_runs_copy_of_a_refused_map_opens_as_it_was_trained(tmp_path):
    stored = Path(__file__).parents[1] / "training/stored/format-1/gridworld-ppo"
    run = shutil.copytree(stored, tmp_path / "run")
    top, bottom = (",".join(row) for row in (run / "inputs/map.txt").read_text().split())
    text = f"cut_corners: true\nmap: |\n  {top}\n  {',' * top.count(',')}\n  {bottom}\n".encode()
    (run / "inputs/map.yaml").write_bytes(text)
    manifest = json.loads((run / "run.json").read_text())
    manifest["inputs"]["layout"] |= {"file": "map.yaml", "sha256": hashlib.sha256(text).hexdigest()}
    (run / "run.json").write_text(json.dumps(manifest))
    result = runs.evaluate(run, checkpoint="latest").result
    assert result["mean_return"] == pytest.approx(0.814, abs=1e-3)
    with pytest.raises(InputError, match="empty row"):
        read(tmp_path, text, "map.yaml")


def test_the_value_of_a_map_of_empty_cells_is_that_of_four_moves():
    model = GridworldEnv([["S", "", ""], ["", "", ""], ["", "", "G"]]).model()
    expected = 0.99**3 - 0.01 * sum(0.99**step for step in range(4))
    assert value_iteration(model, 0.99).start_value == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "map: |\n  S.#\n  H.G\n",
        'map: "S.#\\nH.G"\n',
        "map: 'S.#\n\n  H.G\n\n  '\n",
        "map:  # the office\n- S.#\n- H.G  # by the door\n# ###\nslip: 0\n",
        "map: ['S . #', 'H . G']\n",
    ],
)
def test_yaml_that_keeps_the_rows_apart_is_read_compressed_too(tmp_path, text):
    assert read(tmp_path, gzip.compress(text.encode()), "map.YAML.gz").cells.tolist() == CLEAN


def test_rows_that_a_config_has_folded_are_recognised():
    with pytest.raises(InputError, match=r"write `layout: \|`"):
        load_layout(parse_yaml("S . .\n. . G", "config"))


def test_moving_ai_terrain_and_options(tmp_path):
    layout = read(tmp_path, "Arena\n" + MOVING_AI, "a.map", start="0,0", goal=(2, 1))
    assert layout.cells.tolist() == [list("S.#"), list("#.G")]
    for start, message in [("2,0", "on a wall"), ("3,0", "outside")]:
        with pytest.raises(InputError, match=message):
            read(tmp_path, MOVING_AI, "a.map", start=start, goal=(2, 1))


def test_moving_the_goal_leaves_the_wind_in_place():
    before, after = load_layout("windy"), load_layout("windy", start=(3, 0), goal=(9, 6))
    winds = [
        each.per_cell(lambda tile: bool(tile.wind) * tile.wind_strength) for each in (before, after)
    ]
    np.testing.assert_array_equal(*winds)
    assert np.argwhere(after.where("start", "goal")).tolist() == [[0, 3], [6, 9]]


def test_a_misspelt_built_in_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'four-rooms'"):
        load_layout("four_room")


@given(st.integers(3, 30), st.integers(1, 30), st.integers(0, 99))
def test_mazes_are_trees_that_depend_only_on_their_name(width, height, seed):
    name = f"maze-{width}x{height}-{seed}"
    cells = load_layout(name).cells
    open_ = cells != "#"
    doors = (open_[1:] & open_[:-1]).sum() + (open_[:, 1:] & open_[:, :-1]).sum()
    assert cells.shape == (height, width)
    assert ndimage.label(open_)[1] == 1
    assert doors == open_.sum() - 1
    assert (cells == load_layout(name).cells).all()


def test_maze_seeds_differ():
    assert (load_layout("maze-15x15-1").cells != load_layout("maze-15x15-2").cells).any()


def test_oversized_input_is_refused():
    with pytest.raises(InputError, match="at most 5,000,000"):
        load_layout("maze-99999x99999")
    with pytest.raises(InputError, match="limit of 5,000,000 cells"):
        load_layout(["." * 3000] * 3000)
    with pytest.raises(InputError, match="nested deeper"):
        parse_yaml("[" * 5000 + "]" * 5000, "deep")
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
    with pytest.raises(InputError, match="100,000 values"):
        parse_yaml("a0: &a0 0\n" + aliases, "wide")


@given(st.text("SG.#Hf ,\t\n?", max_size=30))
def test_any_text_is_a_map_or_an_input_error(text):
    try:
        env = GridworldEnv(text + "\n")
    except InputError:
        return
    assert env.world.reachable[env.world.layout.where("goal").ravel()].any()


FUZZED = {
    "a.yaml": "slip: 0.1\nmoves: 8\nlegend:\n  A: {teleport: B, reward: 2}\n"
    "  B: {wind: up}\nmap: |\n  S.A\n  B#G\n",
    "a.map": "type octile\nheight 2\nwidth 3\nmap\n..@\nT..\n",
    "a.txt": "My map\n\nS,.,#\nH,.,G\n",
}
JUNK = [
    "",
    "\n",
    " ",
    ": ",
    "-1",
    "1e999",
    "9" * 30,
    ".nan",
    "[",
    "{",
    "&a",
    "*a",
    "!!set",
    "null",
    "²",
    "\0",
]


@settings(max_examples=250)
@given(
    st.sampled_from(sorted(FUZZED)),
    st.lists(st.tuples(st.integers(0, 99), st.integers(0, 4), st.sampled_from(JUNK)), max_size=3),
)
def test_a_damaged_file_is_a_map_or_an_input_error(tmp_path_factory, name, changes):
    text, file = FUZZED[name], tmp_path_factory.getbasetemp() / name
    for place, length, junk in changes:
        text = text[: place % len(text)] + junk + text[place % len(text) + length :]
    file.write_text(text, encoding="utf-8")
    try:
        env = GridworldEnv(file, **({"start": (0, 0), "goal": (2, 1)} if name == "a.map" else {}))
    except InputError:
        return
    env.reset(seed=0)
    assert np.isfinite(env.step(0)[1])
    assert np.isfinite(env.model().rewards).all()
