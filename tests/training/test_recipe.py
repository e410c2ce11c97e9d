import pytest

from app.errors import BadValueError
from app.store.versions import SHIPPED_VERSION, Store
from app.training import Recipe, load_recipe
from app.training.recipe import parse_setting, recipe_names


def test_the_built_in_recipes_load_and_differ():
    assert {"course", "course-tuned", "quick", "cs231n", "cifar10"} < set(recipe_names())
    assert len({load_recipe(name).model_dump_json() for name in recipe_names()}) == 7


def test_the_shipped_model_was_trained_by_its_recipe():
    stored = Store().manifest(SHIPPED_VERSION).origin["recipe"]
    assert Recipe.model_validate(stored) == load_recipe(SHIPPED_VERSION)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b"\xef\xbb\xbfhidden = [8]\r\nl2 = 1\r\n[distortion]\r\nshift = 2\r\n")
    assert load_recipe(path) == Recipe(hidden=[8], l2=1.0, distortion={"shift": 2.0})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"learning_rat = 0.1", "unknown key 'learning_rat'. Did you mean learning_rate?"),
        (b"lr = 0.1", "Did you mean learning_rate?"),
        (b"[distortion]\nrotate = 3", "Did you mean distortion.rotation?"),
        (b"[distortion]\nepochs = 3", "unknown key 'distortion.epochs'"),
        (b"epochs = 0", "cannot have 0 for epochs"),
        (b"epochs = true", "cannot have True for epochs"),
        (b"learning_rate = nan", "cannot have nan for learning_rate"),
        (b"hidden = [64, -1]", "cannot have -1 for hidden"),
        (b"optimizer = 'adm'", "'adam' or 'adamw'"),
        (b"optimizer = 'adam'\nweight_decay = 0.1", "choose adamw"),
        (b"epochs: 3", "line 1"),
        ("epochs = 3".encode("utf-16"), "not UTF-8"),
        (b"# nothing yet", "is empty"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    (path := tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(BadValueError, match=r"mine\.toml") as caught:
        load_recipe(path)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("hidden=512,64", [512, 64]),
        ("hidden=512-64", [512, 64]),
        ("hidden=64", [64]),
        ("hidden=[]", []),
        ("l2 = .5", 0.5),
        ("l2=1e-4", 0.0001),
        ("optimizer=sgd", "sgd"),
        ("distortion.mirror=true", True),
    ],
)
def test_settings_are_read_as_people_type_them(text, value):
    key, parsed = parse_setting(text)
    assert parsed == value
    assert Recipe().changed({key: parsed}) != Recipe()


def test_the_tuned_course_schedule():
    recipe = load_recipe("course-tuned")
    rates = [recipe.rate(epoch, epoch / 30) for epoch in (1, 11, 12, 13, 21, 22, 30)]
    assert rates == pytest.approx([0.01, 0.01, 0.005, 0.0025, 0.01 / 1024, 0.001, 0.001])


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"schedule": "constant"}, [1, 1, 1, 1]),
        ({"schedule": "step", "decay_every": 2, "decay": 0.1}, [1, 1, 0.1, 0.1]),
        ({"schedule": "exponential"}, [1, 0.5, 0.25, 0.125]),
        ({"schedule": "cosine"}, [1, 0.853553, 0.5, 0.146447]),
        ({"schedule": "linear", "warmup": 0.5}, [0, 0.5, 1, 0.5]),
    ],
)
def test_schedules(settings, rates):
    recipe = Recipe(learning_rate=1, **settings)
    assert [recipe.rate(done + 1, done / 4) for done in range(4)] == pytest.approx(rates, abs=1e-6)
