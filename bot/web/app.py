"""The Flask application factory."""

from flask import Flask
from flask.typing import ResponseReturnValue
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import HTTPException

from bot.console.routes import register_console
from bot.core.services import Services
from bot.macro.routes import create_macro_blueprint
from bot.web.health import create_health_blueprint
from bot.web.webhooks import create_webhook_blueprint


def create_app(services: Services) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.register_blueprint(create_webhook_blueprint(services))
    app.register_blueprint(create_health_blueprint(services))
    app.register_blueprint(create_macro_blueprint(services))
    register_console(app, services)

    @app.errorhandler(HTTPException)
    def handle_http_error(error: HTTPException) -> ResponseReturnValue:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(SQLAlchemyError)
    def handle_database_error(error: SQLAlchemyError) -> ResponseReturnValue:
        app.logger.error("The database refused a request (%s)", type(error).__name__)
        return {"error": "The database is full or not available; nothing was stored."}, 503, {"Retry-After": "60"}

    return app
