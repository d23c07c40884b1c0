"""The entry point of the baselines: the registry collects each decorated class that stands here."""

# ruff: noqa: F401

from .agem import AGEM
from .batch_ensemble import BatchEnsemble
from .bic import BiC
from .coda_prompt import CODAPrompt
from .curl import CURL
from .der_expand import DERExpand
from .derpp import DERpp
from .dgr import DGR
from .dual_vae import DualVAE
from .dualprompt import DualPrompt
from .er_ace import ERACE
from .ewc import EWC
from .fecam import FeCAM
from .finetune import Finetune, Joint
from .foster import FOSTER
from .gdumb import GDumb
from .icarl import ICaRL
from .l2p import L2P
from .last_label import LastLabel
from .lgm import LGM
from .lwf import LwF
from .mergan import MeRGAN
from .mir import MIR
from .ncm import NCM
from .patch_lda import PatchLDA
from .ranpac import RanPAC
from .replay import Replay
from .sd_lora import SDLoRA
from .si import SI
from .slca import SLCA
from .vcl import VCL
from .vgr import VGR
from .wa import WA
