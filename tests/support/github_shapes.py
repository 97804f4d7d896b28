"""The bodies of GitHub's REST replies, with every field that its OpenAPI description requires."""

EPOCH = "2024-01-01T00:00:00Z"

_USER_LINKS = (
    "avatar events followers following gists html organizations received_events repos starred subscriptions"
)
_ORGANISATION_LINKS = "avatar events hooks html issues members public_members repos"
_REPOSITORY_LINKS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment issue_events
    issues keys labels languages merges milestones notifications pulls releases stargazers statuses
    subscribers subscription svn tags teams trees
"""
_REPOSITORY_COUNTS = """
    forks forks_count network_count open_issues open_issues_count size stargazers_count subscribers_count
    watchers watchers_count
"""
_REPOSITORY_FLAGS = (
    "archived disabled fork has_discussions has_downloads has_issues has_pages has_projects has_wiki"
)


def error(message, **more):
    return {"message": message, "documentation_url": "https://docs.github.com/rest", **more}


def user(api, login):
    return {
        **_owner(api, login, "User"),
        **_profile(),
        **dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"]),
    }


def organisation(api, login):
    return {
        **_resource(f"{api}/orgs/{login}", _ORGANISATION_LINKS),
        **_profile(),
        **dict.fromkeys(["archived_at", "description"]),
        **dict.fromkeys(["has_organization_projects", "has_repository_projects"], False),
        "login": login,
        "type": "Organization",
    }


def repository(api, web, hosted, owner_kind):
    owner, name = hosted.name.split("/")
    return {
        **_resource(f"{api}/repos/{hosted.name}", _REPOSITORY_LINKS),
        **dict.fromkeys(_REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(_REPOSITORY_FLAGS.split(), False),
        **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
        **({"visibility": hosted.visibility} if hosted.visibility else {}),
        "id": hosted.id,
        "name": name,
        "full_name": hosted.name,
        "owner": _owner(api, owner, owner_kind),
        "private": hosted.visibility != "public",
        "html_url": f"{web}/{hosted.name}",
        "clone_url": f"{web}/{hosted.name}.git",
        "ssh_url": f"git@127.0.0.1:{hosted.name}.git",
        "default_branch": "main",
        "created_at": EPOCH,
        "updated_at": EPOCH,
        "pushed_at": hosted.pushed_at,
    }


def _owner(api, login, kind):
    links = _resource(f"{api}/users/{login}", _USER_LINKS)
    return {**links, "login": login, "type": kind, "gravatar_id": "", "site_admin": False}


def _profile():
    counts = dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0)
    return {**counts, "created_at": EPOCH, "updated_at": EPOCH}


def _resource(url, links):
    return {
        "id": 1,
        "node_id": "MDQ6",
        "url": url,
        **{f"{name}_url": f"{url}/{name}" for name in links.split()},
    }
