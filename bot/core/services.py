"""The clients and stores that routes and jobs share. Each connects on first use."""

import threading
from functools import cached_property

from agents.retrieval.index import ChunkIndex
from agents.story.checks import require_known_checks
from bot.core.project_cache import ProjectCache
from bot.store.database import Database
from bot.store.inbox import Inbox
from config.errors import InputError
from config.settings import Pairing, Settings
from config.story import StorySettings
from connectors.atlassian.confluence import Confluence, connect_confluence
from connectors.atlassian.jira import connect_jira, get_type_names
from connectors.atlassian.records import Account
from connectors.models.embeddings import Embedder
from connectors.models.gateway import ChatGateway
from connectors.models.language_model import ChatClient
from connectors.test_management.connect import connect_test_tool
from connectors.vectors import open_store
from connectors.vectors.store import VectorStore

MAX_PARALLEL_REQUESTS = 4  # per site and job, because sites rate-limit bursts


class Services:
    def __init__(self, settings: Settings, chat: ChatClient | None = None, embedder: Embedder | None = None) -> None:
        self.settings = settings
        require_known_checks(settings)
        self.jira = connect_jira(settings.require_site(), get_type_names(settings))
        self.test_tool = connect_test_tool(settings, self.jira)
        self.database = Database(settings)
        self.inbox = Inbox(self.database)
        self.embedder = embedder or Embedder(settings.embeddings, settings.home / "vectors.sqlite")
        self.projects = {
            pairing.project: ProjectCache(pairing, self.database, self.embedder) for pairing in settings.pairings
        }
        if chat is None and settings.language_model:
            from connectors.models.openai_chat import OpenAIChat

            chat = OpenAIChat(settings.language_model)
        self.chat = ChatGateway(chat, settings.llm.parallel_calls) if chat else None
        self._store: VectorStore | None = None
        self._index: ChunkIndex | None = None
        self._index_lock = threading.Lock()

    @cached_property
    def confluence(self) -> Confluence:
        if not self.settings.confluence:
            raise InputError("No Confluence site is set up. Run `storytrace init`.")
        return connect_confluence(self.settings.confluence)

    @cached_property
    def jira_account(self) -> Account:
        return self.jira.get_current_user()

    @cached_property
    def confluence_account(self) -> Account:
        return self.confluence.get_current_user()

    @property
    def index(self) -> ChunkIndex:
        return self.open_index()

    @property
    def can_search(self) -> bool:
        """False in a web process whose worker owns the embedded index."""
        return bool(self.settings.qdrant_url or self._store)

    def get_story_settings(self, pairing: Pairing) -> StorySettings:
        return pairing.story or self.settings.story

    def open_index(self) -> ChunkIndex:
        """Open and return the index. Raise InputError if another process owns the embedded index."""
        with self._index_lock:
            if self._store is None:
                api_key = self.settings.qdrant_api_key
                index_directory = self.settings.home / "index"
                self._store = open_store(
                    index_directory, self.settings.qdrant_url, api_key.get_secret_value() if api_key else None
                )
            if self._index is None:  # stays unset while the embedder is unavailable
                self._index = ChunkIndex(self._store, self.embedder)
            return self._index

    def close(self) -> None:
        if self._store:
            self._store.close()
        self.database.engine.dispose()
