import numpy as np
import pytest
import torch
from toys import ACTIONS, Match, image

import irlkit as ik
from irlkit.encoders.registry import ENCODERS

CODES = {
    "vqvae": (4, 20, 20),
    "autoencoder": (80,),
    "vae": (80,),
    "pixelclass": (40,),
    "sequence": (80,),
}


@pytest.mark.parametrize("name", CODES)
def test_it_learns_to_redraw_the_paddle_and_survives_saving(name, catcher_demos, tmp_path):
    env = ik.make_env("catcher", 1)
    encoder = ik.fit_encoder(ENCODERS[name](env), catcher_demos, steps=200, batch_size=16)
    assert ik.check_encoder(encoder, env) == CODES[name]
    x = torch.tensor(catcher_demos.frames[5:2000:20, None] / 255).float()
    ik.save(encoder, tmp_path / "encoder")
    with torch.no_grad():
        z = encoder.encode(x)
        paddle, redrawn = x[:, 0, 75] > 0.8, encoder.decode(z)[:, 0, 75] > 0.5
        assert (paddle & redrawn).sum() / (paddle | redrawn).sum() > 0.6
        assert torch.equal(ik.load(tmp_path / "encoder").encode(x), z)


def test_the_vqvae_keeps_pongs_ball():
    env = ik.make_env("pong", num_envs=2)
    demos = ik.collect_demos(ik.load_expert("pong"), env, 2)
    encoder = ik.fit_encoder(ik.VQVAE(env), demos[:1], steps=400)
    x = torch.tensor(demos[1:].frames[30::5, None] / 255).float()
    with torch.no_grad():
        courts = [f[:, 0, 14:73, 11:69].flatten(1) for f in (x, encoder.decode(encoder.encode(x)))]
    true, found = (np.stack(np.divmod(court.argmax(1).numpy(), 58)) for court in courts)
    visible = courts[0].amax(1).numpy() > 0.5
    assert (np.hypot(*(true - found))[visible] <= 2).mean() > 0.9


@pytest.mark.parametrize("name", ENCODERS)
def test_any_image_size_and_colour(name):
    env = ik.make_env(lambda: Match(image(30, 45, 3), ACTIONS["discrete"]), 1)
    demos = ik.collect_demos(lambda obs: np.full(len(obs), 5), env, 2)
    encoder = ik.fit_encoder(ENCODERS[name](env), demos, steps=2, batch_size=4)
    assert encoder.decode(encoder.encode(torch.rand(2, 3, 30, 45))).shape == (2, 3, 30, 45)


def test_fitting_repeats_with_its_seed(catcher_demos):
    env = ik.make_env("catcher", 1)
    a, b, c = (ik.fit_encoder(ik.VQVAE(env), catcher_demos, 20, seed=s) for s in (0, 0, 1))
    assert torch.equal(a.codebook.vectors, b.codebook.vectors)
    assert not torch.equal(a.codebook.vectors, c.codebook.vectors)


def test_a_collapsed_codebook_warns():
    env = ik.make_env("catcher", 1)
    blank = ik.Demos([ik.Episode(np.zeros((9, 2, 80, 80), np.uint8))], env)
    with pytest.warns(UserWarning, match="collapsed"):
        ik.fit_encoder(ik.VQVAE(env), blank, 3)


@pytest.mark.parametrize(
    ("encode", "error", "words"),
    [
        (None, TypeError, "method encode"),
        (lambda x: x @ torch.ones(3), ValueError, r"failed on .*\(3, 1, 80, 80\)"),
        (lambda x: x.numpy(), TypeError, "torch.Tensor"),
        (lambda x: x.flatten(), ValueError, "first axis"),
        (lambda x: x / 0, ValueError, "NaN"),
        (torch.rand_like, ValueError, "random"),
        (lambda x: x - x.mean(0), ValueError, "rest of its batch"),
    ],
)
def test_the_checker_says_what_is_wrong(encode, error, words):
    encoder = type("Mine", (), {"encode": staticmethod(encode)})()
    with pytest.raises(error, match=words):
        ik.check_encoder(encoder, ik.make_env("catcher", 1))
