"""The entry point of the baselines: the registry collects each decorated class that stands here."""

# ruff: noqa: F401

from .agem import AGEM
from .batch_ensemble import BatchEnsemble
from .curl import CURL
from .dgr import DGR
from .dual_vae import DualVAE
from .er_ace import ERACE
from .ewc import EWC
from .finetune import Finetune, Joint
from .gdumb import GDumb
from .lgm import LGM
from .lwf import LwF
from .mergan import MeRGAN
from .patch_lda import PatchLDA
from .replay import Replay
from .si import SI
from .vcl import VCL
from .vgr import VGR
