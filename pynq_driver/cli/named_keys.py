"""`keys`, which manages the keys of a running service."""

import argparse
import json
import sys
from typing import TYPE_CHECKING, Any

from pynq_driver.cli.inputs import check_separate_inputs
from pynq_driver.cli.key_files import load_private
from pynq_driver.cli.options import add_curve_option
from pynq_driver.cli.service_status import add_address_option, ask_service
from pynq_driver.cli.status import Status
from pynq_driver.device import connect
from pynq_driver.errors import InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.device.service.keys import KeyInfo, Keys

_NEW_USES = "what it can do; give it twice for both; default: sign, if the curve can"


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    keys = subparsers.add_parser("keys", help="manage the keys of the running service")
    actions = keys.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add_action(name: str, help: str, action: Any, uses: str = "") -> argparse.ArgumentParser:
        parser = actions.add_parser(name, help=help, description=help, allow_abbrev=False)
        if name != "list":
            parser.add_argument("name", metavar="NAME")
        if uses:
            parser.add_argument("--use", action="append", choices=("sign", "exchange"), help=uses)
        add_address_option(parser)
        parser.set_defaults(run=_run, action=action, verb=name)
        return parser

    new = add_action("new", "make a key that never leaves the service", _new, _NEW_USES)
    add_curve_option(new, "Ed25519", "X25519")

    adding = add_action("import", "copy a key's file into the service", _import, _NEW_USES)
    adding.add_argument("--key", metavar="FILE", required=True, help="a private key")
    adding.add_argument("--password-file", metavar="FILE", help="its first line unlocks the key")
    adding.add_argument("--curve", help="the curve of a bare scalar, which names none")
    adding.set_defaults(key_name=None)

    listing = add_action("list", "show the keys that you may use", _list)
    listing.add_argument("--json", action="store_true", help="print JSON")

    for name, help in (("allow", "let others use a key"), ("revoke", "take back what was allowed")):
        who = add_action(name, help, _share, "default: all").add_mutually_exclusive_group(
            required=True
        )
        who.add_argument("--user", help="a name or a number on the service's machine")
        who.add_argument("--group", help="a name or a number on the service's machine")

    remove = add_action("remove", "delete a key for good", _remove)
    remove.add_argument("--force", "--yes", action="store_true", help="do not ask first")


def _run(args: argparse.Namespace) -> int:
    from pynq_driver.device.service.keys import Keys

    with ask_service(args.address) as ask:
        args.action(Keys(ask), args)
    return Status.DONE


def _new(keys: "Keys", args: argparse.Namespace) -> None:
    _report_new("Made", keys.new(args.name, args.curve, args.use))


def _import(keys: "Keys", args: argparse.Namespace) -> None:
    check_separate_inputs(args.key, args.password_file)
    with connect("software") as device:
        _report_new("Imported", keys.import_key(args.name, load_private(device, args), args.use))


def _report_new(verb: str, key: "KeyInfo") -> None:
    stored = "encrypted" if key.encrypted else "not encrypted, as the service has no password"
    print(f"{verb} {key.name} on {key.curve}, to {' and '.join(key.uses)}. Its file is {stored}.")


def _list(keys: "Keys", args: argparse.Namespace) -> None:
    from tabulate import tabulate

    listed = keys.list()
    if args.json:
        print(json.dumps([_as_json(key) for key in listed], indent=2))
    elif listed:
        rows = [
            (
                *(key.name, key.curve, key.owner_name, ", ".join(key.uses)),
                *("yes" if key.encrypted else "no", _allowed(key)),
            )
            for key in listed
        ]
        headers = "Name", "Curve", "Owner", "Uses", "Encrypted", "Also allowed"
        print(tabulate(rows, headers, disable_numparse=True))
    else:
        print("The service has no key that you may use.", file=sys.stderr)


def _as_json(key: "KeyInfo") -> dict[str, Any]:
    plain = "name", "curve", "owner", "owner_name", "uses", "encrypted", "fingerprint"
    return {name: getattr(key, name) for name in plain} | {
        "allowed": [grant._asdict() for grant in key.allowed],
        "certificates": len(key.certificates),
        "ssh_certificate": key.ssh_certificate is not None,
    }


def _allowed(key: "KeyInfo") -> str:
    return "; ".join(f"{each.kind} {each.name} ({', '.join(each.uses)})" for each in key.allowed)


def _share(keys: "Keys", args: argparse.Namespace) -> None:
    change = keys.allow if args.verb == "allow" else keys.revoke
    key = change(args.name, user=args.user, group=args.group, uses=args.use)
    print(f"Besides its owner and root, {key.name} is open to {_allowed(key) or 'nobody'}.")


def _remove(keys: "Keys", args: argparse.Namespace) -> None:
    key = keys.info(args.name)
    if not args.force:
        question = f"Remove {key.name}, on {key.curve}? It cannot be brought back. [y/N] "
        print(question, end="", file=sys.stderr, flush=True)
        if sys.stdin.readline(64).strip().lower() not in ("y", "yes"):
            raise InvalidArgument(f"{key.name} was kept: answer y, or give --force")
    keys.remove(key)
    print(f"Removed {key.name}.")
