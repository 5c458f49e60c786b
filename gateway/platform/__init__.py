"""The way to the platform. No aiohttp error gets past this package."""
