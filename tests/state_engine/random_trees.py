"""Seeded trees of test states, joined by every kind of requisite and without cycles."""

from random import Random

PLAIN = ["require", "watch", "onchanges", "onfail"]
SETS = ["require_any", "watch_any", "onchanges_any", "onfail_any", "onfail_all"]


class RandomTree:
    def __init__(self, seed):
        self._random = random = Random(seed)
        # Salt mishandles a prereq beside a failure or a condition, so a tree has one or the other.
        self._with_prereq = seed % 3 == 0
        # A state needs only those before it in this list, which is not the order of the files.
        self._ids = [f"s{number}" for number in range(random.randint(3, 12))]
        self._home = {each: random.choice(["main", "a", "b"]) for each in self._ids}
        self._arguments = {each: self._own_arguments(each) for each in self._ids}
        self._extensions = {}
        pair = self._ids[random.randrange(len(self._ids) - 1) :][:2] if self._with_prereq else []
        for rank, each in enumerate(self._ids):
            # Salt's look ahead misses what a target does in reaction to `watch`.
            kinds = PLAIN[:1] if [each] == pair[1:] else PLAIN[:2] if each in pair else PLAIN + SETS
            self._join(each, [other for other in self._ids[:rank] if [other, each] != pair], kinds)
        if pair and random.random() < 0.5:
            self._arguments[pair[0]]["prereq"] = [{"test": pair[1]}]
        elif pair:
            self._arguments[pair[1]]["prereq_in"] = [{"test": pair[0]}]

    def _own_arguments(self, state_id):
        options = [
            (0.2, "order", self._random.choice([1, 2, 10005, "first", "last", -1])),
            (0.2, "name", f"{state_id}-name"),
            (0.1, "names", [f"{state_id}-y", f"{state_id}-x"]),
            (0.1, "unless", self._random.choice(["true", "false"])),
            (0.1, "comment", f"about {state_id}"),
        ]
        return {key: value for chance, key, value in options if self._random.random() < chance}

    def _reference(self, target, *, pushed=False):
        own = self._arguments[target]
        forms = [{"test": target}, {"test": target}, target]
        if "name" in own and "names" not in own:
            forms.append({"test": own["name"]})
        if not pushed:
            forms += [{"id": target}, {"test": f"[s]{target[1:]}"}]
        return self._random.choice(forms)

    def _join(self, state_id, earlier, kinds):
        random, own = self._random, self._arguments[state_id]
        for kind in random.sample(kinds, min(random.choice([0, 1, 1, 2]), len(kinds)) if earlier else 0):
            for target in random.sample(earlier, random.randint(1, min(3, len(earlier)))):
                if kind in PLAIN and random.random() < 0.3:
                    pushes = self._arguments[target].setdefault(f"{kind}_in", [])
                    pushes.append(self._reference(state_id, pushed=True))
                elif kind in PLAIN and random.random() < 0.15:
                    self._extensions.setdefault(state_id, {}).setdefault(kind, []).append(
                        self._reference(target)
                    )
                else:
                    own.setdefault(kind, []).append(self._reference(target))
        if "onfail_all" in own:
            # Salt does not run these first by itself.
            own.setdefault("onfail", []).extend(own["onfail_all"])
        whole = [
            sls for sls in "ab" if {each for each in self._ids if self._home[each] == sls} <= set(earlier)
        ]
        if whole and random.random() < 0.3 and whole[0] in self._home.values():
            own.setdefault("require", []).append({"sls": whole[0]})
        if earlier and random.random() < 0.1:
            own["listen"] = [{"test": random.choice(earlier)}]

    def _is_watching(self, state_id):
        own = {*self._arguments[state_id], *self._extensions.get(state_id, ())}
        pushed = [each.get("watch_in", ()) for each in self._arguments.values()]
        return bool({"watch", "watch_any"} & own) or state_id in str(pushed)

    def files(self):
        functions = ["succeed_with_changes", "succeed_with_changes", "succeed_without_changes"] * 2
        functions += [] if self._with_prereq else ["fail_with_changes", "fail_without_changes"]
        files = {"main": {"include": self._random.sample("ab", 2)}, "a": {}, "b": {}}
        for each in self._random.sample(self._ids, len(self._ids)):
            function = f"test.{self._random.choice(functions)}"
            if function == "test.fail_without_changes":
                # In Salt, mod_watch would hide the failure.
                function = "test.fail_with_changes" if self._is_watching(each) else function
            files[self._home[each]][each] = {function: listed(self._arguments[each])}
        if self._extensions:
            files["main"]["extend"] = {
                each: {"test": listed(added)} for each, added in self._extensions.items()
            }
        return files


def listed(arguments):
    return [{key: value} for key, value in arguments.items()]
