"""Plain names for the tables of the reference. Each table is known by one of its rows, as SCENARIO/LABEL."""

from .ranking import Board, given_input

MAIN = {
    "open-world-mnist/replay": "MNIST, two digits at a time",
    "msfirc/replay": "Six image domains in turn (MSFIRC)",
    "open-world-mnist/replay-patches": "MNIST, two digits at a time",
    "msfirc/replay-patches": "Six image domains in turn (MSFIRC)",
    "split-cifar100/replay": "CIFAR-100 in ten steps, from scratch",
    "split-cifar100/ncm-vit-b": "CIFAR-100 in ten steps",
    "open-world-fashion/replay": "Fashion-MNIST, two classes at a time",
    "open-world-clinc150/ncm": "150 intents of text (CLINC150)",
}
OTHER = {
    "split-cifar100/ncm-dinov2": "CIFAR-100 in ten steps",
    "split-cifar100/replay-few-shot": "CIFAR-100 from five shots, after 60 whole classes",
    "split-cifar100/replay-long-tailed": "CIFAR-100 with a long tail",
    "split-cifar100/replay-50-steps": "CIFAR-100 in 50 steps",
    "split-cifar100/replay-100-steps": "CIFAR-100 in 100 steps",
    "split-cifar100/joint-once-patches": "All of CIFAR-100 at once",
    "pacs/limix-plus": "Photographs, paintings, cartoons and sketches (PACS)",
    "pacs/limix-plus-dinov2": "Photographs, paintings, cartoons and sketches (PACS)",
    "pacs/limix-plus-returning": "Photographs and sketches, twice each",
    "pacs/limix-plus-returning-dinov2": "Photographs and sketches, twice each",
    "open-world-esc10/replay": "Environmental sounds (ESC-10)",
    "drift-electricity/replay": "An electricity market, in time",
    "drift-weather/replay": "The weather, in time",
    "split-cifar10/analytic": "CIFAR-10 on 12,000 images, two classes at a time",
    "split-cifar10/ncm-patches": "CIFAR-10 on 12,000 images, two classes at a time",
    "permuted-mnist/ewc": "MNIST under ten permutations",
    "split-mnist/vcl-tasks": "MNIST, two digits at a time, with task ids",
    "blurry-mnist/replay": "MNIST online, with blurred boundaries",
    "blurry-mnist/open-limix-patches": "MNIST online, with blurred boundaries",
    "online-mnist/open-limix-patches": "MNIST online",
    "online-cifar10/open-limix-patches": "CIFAR-10 online",
    "discover-clinc150/ncm-all": "Discovering intents of text",
    "discover-cifar100/ncm-all": "Discovering classes of CIFAR-100",
    "discover-digits/ncm-all": "Discovering small digits",
    "split-fsdd/patch-lda": "Spoken digits",
    "split-fsdd/dgr-patches": "Spoken digits",
    "msfir/lgm": "Reconstructing five image domains (MSFIR)",
    "translate-edges/lgm": "Drawing images from their edges",
    "open-world-digits/replay": "Small digits, two at a time (the demo)",
    "digits-domains/replay": "Small digits in several domains (the demo)",
    "open-world-mnist/openvae-once": "All of MNIST at once, against unknowns",
    "open-world-fashion/dual-vae-once": "All of Fashion-MNIST at once, against unknowns",
    "open-world-cifar100/replay-patches": "CIFAR-100 in ten steps, against unknowns",
    "open-world-cifar100/ncm-half": "Half of CIFAR-100 against the other half",
    "open-world/analytic-clinc150": "All of CLINC150 at once",
    "split/analytic-headlines": "Chinese headlines at once",
    "split/ncm-flowers": "Five kinds of flower at once",
    **{
        f"open-world/ncm-{name}": f"Flowers, with {name} as the unknown"
        for name in ("daisy", "dandelion", "roses", "sunflowers", "tulips")
    },
    "split-mnist/supervised-vae-paper": "MNIST in the setting of Mundt et al. (2022)",
    "split-fashion/supervised-vae-paper": "Fashion-MNIST in the setting of Mundt et al. (2022)",
    "split-mnist/openvae-paper-once": "All of MNIST at once, in the setting of Mundt et al. (2022)",
    "split-fashion/openvae-paper-once": "All of Fashion-MNIST at once, in the setting of Mundt et al. (2022)",
    "msfir/limix-paper": "MSFIR in the setting of Ye and Bors (2021), with a small network",
    "msfirc/limix-paper": "MSFIRC in the setting of Ye and Bors (2021), with a small network",
    "permuted-mnist/limix-paper-10": "Permuted MNIST in the setting of Ye and Bors (2021)",
    "split-mnist/limix-paper-5": "MNIST with task ids, in the setting of Ye and Bors (2021)",
    "split-mnist/replay-seq": "MNIST in the setting of Buzzega et al. (2020)",
    "split-mnist/icarl-sigmoid": "MNIST in the setting of Buzzega et al. (2020) for iCaRL",
    "split-mnist/mir-online": "MNIST in the setting of Aljundi et al. (2019)",
    "split-fashion/replay-small": "Fashion-MNIST in the small setting that peers were run in",
    "split-cifar100/fecam-few": "CIFAR-100 from 20 images a class",
    "split-cifar10/l2p-vit-tiny": "CIFAR-10 in the peers' small setting, with AdamW",
    "split-cifar10/slca-vit-tiny": "CIFAR-10 in the peers' small setting, with SGD",
}
_TITLES = MAIN | OTHER


def _key(board: Board) -> str | None:
    rows = {"/".join(row.example.folder.parts[-3:-1]) for row in board.rows if row.reference}
    return next((key for key in _TITLES if key in rows), None)


def title(board: Board) -> str:
    key = _key(board)
    return board.title if key is None else ", ".join([_TITLES[key], *given_input(board.example)])


def is_main(board: Board) -> bool:
    """True as well for any table that has a row of the user's, or an entry."""
    return _key(board) in MAIN or not all(row.reference for row in board.rows)


def order(board: Board) -> tuple[bool, int]:
    key = _key(board)
    return not is_main(board), len(_TITLES) if key is None else list(_TITLES).index(key)
